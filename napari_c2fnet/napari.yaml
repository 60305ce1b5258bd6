# napari reads the copy of this file in `napari_c2fnet/`. A test keeps the two the same.
# It is not a link, because a clone on Windows would turn a link into a line of text.
name: napari-c2fnet
# napari names the dock after this from its menu, and after `name` from code. If the two differed,
# the panel could open twice.
display_name: napari-c2fnet
visibility: public
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-c2fnet.panel
      title: Annotate
      python_name: napari_c2fnet._qt.panel.annotate:AnnotatePanel
    - id: napari-c2fnet.propose
      title: Propose masks
      python_name: napari_c2fnet._qt.forms.propose:ProposeForm
    - id: napari-c2fnet.correct
      title: Correct masks
      python_name: napari_c2fnet._qt.forms.correct:CorrectForm
    - id: napari-c2fnet.export
      title: Export labels
      python_name: napari_c2fnet._qt.forms.export:ExportForm
    - id: napari-c2fnet.finetune
      title: Fine-tune
      python_name: napari_c2fnet._qt.forms.finetune:FinetuneForm
    - id: napari-c2fnet.read_project
      title: Open a C²F-Net project
      python_name: napari_c2fnet._qt.contributions:project_reader
    - id: napari-c2fnet.write_mask
      title: Save a mask as PNG
      python_name: napari_c2fnet._qt.contributions:write_mask
    - id: napari-c2fnet.samples
      title: Open the synthetic samples
      python_name: napari_c2fnet._qt.contributions:open_samples
  widgets:
    - command: napari-c2fnet.panel
      display_name: Annotate
      tabify: true
    - command: napari-c2fnet.propose
      display_name: Propose masks
      tabify: true
    - command: napari-c2fnet.correct
      display_name: Correct masks
      tabify: true
    - command: napari-c2fnet.export
      display_name: Export labels
      tabify: true
    - command: napari-c2fnet.finetune
      display_name: Fine-tune
      tabify: true
  menus:
    napari/layers/segment:
      - command: napari-c2fnet.propose
      - command: napari-c2fnet.finetune
    napari/layers/annotate:
      - command: napari-c2fnet.panel
      - command: napari-c2fnet.correct
    napari/layers/data:
      - command: napari-c2fnet.export
    napari/file/io_utilities:
      - command: napari-c2fnet.export
  readers:
    - command: napari-c2fnet.read_project
      filename_patterns: ["*.c2fnet"]
      accepts_directories: true
  writers:
    - command: napari-c2fnet.write_mask
      display_name: Mask
      layer_types: [labels]
      filename_extensions: [.png]
  sample_data:
    - command: napari-c2fnet.samples
      key: samples
      display_name: Polyps and camouflage (synthetic)
