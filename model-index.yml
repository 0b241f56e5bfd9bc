Import:
  - configs/metafile_segmentation.yml
  - configs/metafile_classification.yml
