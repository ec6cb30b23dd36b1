# The manual as a site: `make docs`. Any warning, such as one for a broken link, fails the build.
site_name: Xishu
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [scripts/manual/pages.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, include, python]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 4 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: null
            extensions: [scripts/manual/doctests.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_overloads: false
            show_root_members_full_path: true
            show_root_toc_entry: false
            show_source: false

not_in_nav: |
  /include/
  /source/

nav:
  - Overview: index.md
  - Tutorials:
      - tutorials/graph-network.md
      - tutorials/scikit-learn.md
      - tutorials/pruned-model.md
      - tutorials/recommender.md
      - tutorials/ascend-program.md
  - Python:
      - Matrices and operators: python.md
      - scipy.md
      - pyg.md
      - pruned-layers.md
      - transformers.md
      - csr-block-python.md
      - dask.md
  - C and the shell:
      - c-guide.md
      - ascend.md
      - device.md
      - command-line.md
  - Operators:
      - spmm.md
      - spmv.md
      - attention.md
      - fused.md
      - spgemm.md
      - dense.md
      - csr-block.md
  - Matrices:
      - formats.md
      - plans.md
      - files.md
  - Reference:
      - python-reference.md
      - c-reference.md
      - numerics.md
      - csr-block-format.md
      - performance.md
      - glossary.md
      - Upgrading: CHANGELOG.md
  - Development:
      - CONTRIBUTING.md
      - architecture.md
