_base_ = "runtime.py"

default_scope = "mmpretrain"
custom_imports = dict(imports=["mmfood.cls"])
visualizer = dict(type="UniversalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
find_unused_parameters = True  # Each stage leaves some heads idle.
