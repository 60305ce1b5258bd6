site_name: napari-c2fnet
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the internet.
use_directory_urls: false
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: README.md
  - Tutorial: docs/tutorial.md
  - How to:
      - docs/label-images.md
      - docs/objects.md
      - docs/label-video.md
      - docs/review.md
      - docs/import.md
      - docs/export.md
      - docs/fine-tune.md
      - docs/teams.md
      - docs/evaluation.md
      - docs/clusters.md
      - docs/training.md
      - docs/devices.md
  - Reference:
      - docs/commands.md
      - docs/python.md
      - docs/images.md
      - docs/project-format.md
      - docs/models.md
      - docs/platforms.md
      - Model card: model/README.md
      - sample_data/README.md
      - CHANGELOG.md
  - How it works:
      - docs/architecture.md
      - docs/methods.md
      - docs/paper.md
      - docs/benchmarks.md
      - docs/contributing.md
