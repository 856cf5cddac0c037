landrace_library(task
  SOURCES
    # The graph, its meaning and its cost.
    batching.cc bottleneck_names.cc device_fit.cc encoding.cc footprint.cc formula.cc graph.cc
    graph_rules.cc index.cc interpreter.cc roofline.cc scalar_ops.cc size_rules.cc task_proto.cc
    types.cc user_kernels.cc
    # What reading any file needs.
    compiler_options.cc declarations.cc device_code.cc headers.cc loose_json.cc mistake.cc names.cc
    sizes.cc source_text.cc strides.cc tokens.cc yaml_blanks.cc yaml_quoting.cc yaml_tree.cc
    # Task files.
    files/input_files.cc files/input_reader.cc files/npy.cc files/run_time_dim.cc
    files/task_file.cc files/user_code.cc
    # Kernel files.
    kernels/kernel_file.cc kernels/kernel_header.cc kernels/kernel_params.cc
    kernels/kernel_source.cc kernels/param_defaults.cc kernels/param_lists.cc
    kernels/plan_reader.cc
    # From the code of a kernel file to a translation unit.
    source/confinement.cc source/host_code.cc source/inlining.cc source/lexed_source.cc
    source/macro_meanings.cc source/outline.cc source/own_definitions.cc source/system_headers.cc
    source/substitute_headers.cc
    # Lowering `compute` to a graph.
    call.cc compute.cc expression.cc graph_builder.cc kept_axes.cc subscript.cc tensor.cc value.cc
    views.cc
    operators/activations.cc operators/creation.cc operators/losses.cc operators/norms.cc
    operators/pointwise.cc operators/products.cc operators/reductions.cc operators/shapes.cc
    operators/windows.cc
  DEPENDS landrace_proto yaml-cpp absl::strings)
landrace_embed(landrace_task source/standard_names.cuh source/torch_names.cuh)
