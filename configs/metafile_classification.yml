Collections:
  - Name: Hierarchical food recognition
    License: Apache-2.0
    README: docs/classifier.md
    Paper:
      Title: Food Recognition by Integrating Local and Flat Classifiers
    Metadata:
      Architecture: [ResNet, MC-dropout]

Models:
  - Name: hierarchical_custom
    In Collection: Hierarchical food recognition
    Config: configs/hierarchical_custom.py
    Metadata:
      Training Data: your own
  - Name: hierarchical_custom_small
    In Collection: Hierarchical food recognition
    Config: configs/hierarchical_custom_small.py
    Metadata:
      Training Data: your own
  - Name: hierarchical_mafood121
    In Collection: Hierarchical food recognition
    Config: configs/hierarchical_mafood121.py
    Metadata:
      Training Data: MAFood-121
  - Name: hierarchical_mafood121_tli
    In Collection: Hierarchical food recognition
    Config: configs/hierarchical_mafood121_tli.py
    Metadata:
      Training Data: MAFood-121
