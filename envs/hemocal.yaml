# For clusters: `conda env create -f envs/hemocal.yaml`, then `pip install .` in the checkout.
name: hemocal
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - h5py
  - jinja2
  - matplotlib-base
  - numba
  - numpy>=2.2
  - pydantic>=2.7
  - pytorch-cpu
  - pyyaml
  - scipy>=1.15
  - threadpoolctl
  - tqdm
