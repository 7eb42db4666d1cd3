load_from:
  - python_module:
      module_name: showtell.pipelines.definitions
      location_name: showtell
