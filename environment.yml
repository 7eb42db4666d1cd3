# What PyPI lacks. The Makefile adds detectron2.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - ffmpeg=9.*=gpl*
