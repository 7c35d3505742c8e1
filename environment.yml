# conda env create -f environment.yml && conda activate nearsight
name: nearsight
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - openjdk=17  # for METEOR and the PTB tokenizer
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
