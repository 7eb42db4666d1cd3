# What PyPI lacks (detectron2, ffmpeg) and what detectron2 is compiled against.
# The solver picks CUDA builds where it finds a driver, and CPU builds elsewhere.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytorch=2.10
  - torchvision=0.25
  - detectron2=0.6
  - ffmpeg=8.*=gpl*
  # PyPI's wheel would load the system's libstdc++, which can be too old for the packages above.
  - pyarrow
