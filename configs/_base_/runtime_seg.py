_base_ = "runtime.py"

default_scope = "mmseg"
custom_imports = dict(imports=["mmfood.seg"])
visualizer = dict(type="SegLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])

# For --show-dir and --tta of MMSeg's tools/test.py.
default_hooks = dict(visualization=dict(type="SegVisualizationHook", interval=1))
tta_model = dict(type="SegTTAModel")
