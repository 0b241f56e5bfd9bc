_base_ = "runtime_seg.py"

default_scope = "mmpretrain"
custom_imports = dict(imports=["mmfood.cls"])
visualizer = dict(type="UniversalVisualizer")
find_unused_parameters = True  # Each stage leaves some heads idle.
