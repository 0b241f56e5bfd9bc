Collections:
  - Name: Bayesian food segmentation
    License: Apache-2.0
    README: docs/method.md
    Paper:
      Title: Bayesian Deep Learning for Semantic Segmentation of Food Images
    Metadata:
      Architecture: [GourmetNet, DeepLabv3+, MC-dropout]

Models:
  - Name: bayes_deeplabv3plus_food201
    In Collection: Bayesian food segmentation
    Config: configs/bayes_deeplabv3plus_food201.py
    Metadata:
      Training Data: Food201
  - Name: bayes_deeplabv3plus_foodseg103
    In Collection: Bayesian food segmentation
    Config: configs/bayes_deeplabv3plus_foodseg103.py
    Metadata:
      Training Data: FoodSeg103
  - Name: bayes_deeplabv3plus_uec
    In Collection: Bayesian food segmentation
    Config: configs/bayes_deeplabv3plus_uec.py
    Metadata:
      Training Data: UECFoodPixComplete
  - Name: bayes_deeplabv3plus_uec_grabcut
    In Collection: Bayesian food segmentation
    Config: configs/bayes_deeplabv3plus_uec_grabcut.py
    Metadata:
      Training Data: UECFoodPix
  - Name: bayes_deeplabv3plus_unimib
    In Collection: Bayesian food segmentation
    Config: configs/bayes_deeplabv3plus_unimib.py
    Metadata:
      Training Data: UNIMIB2016
  - Name: bayes_gourmetnet_custom
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_custom.py
    Metadata:
      Training Data: your own
  - Name: bayes_gourmetnet_custom_small
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_custom_small.py
    Metadata:
      Training Data: your own
  - Name: bayes_gourmetnet_food201
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_food201.py
    Metadata:
      Training Data: Food201
  - Name: bayes_gourmetnet_foodseg103
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_foodseg103.py
    Metadata:
      Training Data: FoodSeg103
  - Name: bayes_gourmetnet_uec
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_uec.py
    Metadata:
      Training Data: UECFoodPixComplete
  - Name: bayes_gourmetnet_uec_grabcut
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_uec_grabcut.py
    Metadata:
      Training Data: UECFoodPix
  - Name: bayes_gourmetnet_unimib
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_unimib.py
    Metadata:
      Training Data: UNIMIB2016
  - Name: deeplabv3plus_food201
    In Collection: Bayesian food segmentation
    Config: configs/deeplabv3plus_food201.py
    Metadata:
      Training Data: Food201
  - Name: deeplabv3plus_foodseg103
    In Collection: Bayesian food segmentation
    Config: configs/deeplabv3plus_foodseg103.py
    Metadata:
      Training Data: FoodSeg103
  - Name: deeplabv3plus_uec
    In Collection: Bayesian food segmentation
    Config: configs/deeplabv3plus_uec.py
    Metadata:
      Training Data: UECFoodPixComplete
  - Name: deeplabv3plus_uec_grabcut
    In Collection: Bayesian food segmentation
    Config: configs/deeplabv3plus_uec_grabcut.py
    Metadata:
      Training Data: UECFoodPix
  - Name: deeplabv3plus_unimib
    In Collection: Bayesian food segmentation
    Config: configs/deeplabv3plus_unimib.py
    Metadata:
      Training Data: UNIMIB2016
  - Name: gourmetnet_food201
    In Collection: Bayesian food segmentation
    Config: configs/gourmetnet_food201.py
    Metadata:
      Training Data: Food201
  - Name: gourmetnet_foodseg103
    In Collection: Bayesian food segmentation
    Config: configs/gourmetnet_foodseg103.py
    Metadata:
      Training Data: FoodSeg103
  - Name: gourmetnet_uec
    In Collection: Bayesian food segmentation
    Config: configs/gourmetnet_uec.py
    Metadata:
      Training Data: UECFoodPixComplete
  - Name: gourmetnet_uec_grabcut
    In Collection: Bayesian food segmentation
    Config: configs/gourmetnet_uec_grabcut.py
    Metadata:
      Training Data: UECFoodPix
  - Name: gourmetnet_unimib
    In Collection: Bayesian food segmentation
    Config: configs/gourmetnet_unimib.py
    Metadata:
      Training Data: UNIMIB2016
  - Name: bayes_gourmetnet_myfood
    In Collection: Bayesian food segmentation
    Config: configs/bayes_gourmetnet_myfood.py
    Metadata:
      Training Data: MyFood
  - Name: bayes_dinov2_myfood
    In Collection: Bayesian food segmentation
    Config: configs/bayes_dinov2_myfood.py
    Metadata:
      Training Data: MyFood
  - Name: bayes_dinov2_custom
    In Collection: Bayesian food segmentation
    Config: configs/bayes_dinov2_custom.py
    Metadata:
      Training Data: your own
