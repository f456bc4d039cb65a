site_name: sartor
site_description: Declare a machine-learning optimisation problem, and get a certified solver cut to fit.
use_directory_urls: false  # so that the built site also opens from a folder
watch: [README.md, python]
hooks: [tools/site_pages.py]
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_attribute_values: false
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            # The second are the members of expressions and solvers that only other layers use.
            filters: ["!^_", "!^(args|attributes|bends|data|description|dual_from|excess|given|known_sign|label|op|prepared|save_value)$"]

nav:
  - Start: index.md
  - Models:
      - modelling.md
      - cvxpy.md
      - solvers.md
      - nonconvex.md
      - export.md
      - large-data.md
  - Estimators:
      - estimators.md
      - tasks.md
      - kernels.md
  - Data that is not i.i.d.:
      - shift.md
      - stats.md
      - adapt.md
      - bounds/index.md
      - bounds/adaptation.md
      - bounds/mixing.md
      - bounds/permutational.md
  - Project:
      - benchmarks.md
      - limits.md
      - architecture.md
      - contributing.md
  - Reference:
      - atoms.md
      - sartor: api/sartor.md
      - sartor.estimators: api/estimators.md
      - sartor.kernels: api/kernels.md
      - sartor.stats: api/stats.md
      - sartor.adapt: api/adapt.md
      - sartor.bounds: api/bounds.md
      - sartor.plot: api/plot.md
