landrace_library(task
  SOURCES
    # The graph, its meaning and its cost.
    batching.cc bottleneck_names.cc device_fit.cc encoding.cc footprint.cc formula.cc graph.cc
    graph_rules.cc index.cc interpreter.cc roofline.cc scalar_ops.cc size_rules.cc task_proto.cc
    types.cc user_kernels.cc
    # Reading files.
    compiler_options.cc headers.cc input_files.cc input_reader.cc mistake.cc names.cc npy.cc
    run_time_dim.cc sizes.cc source_text.cc strides.cc task_file.cc tokens.cc user_code.cc
    loose_json.cc yaml_blanks.cc yaml_quoting.cc yaml_tree.cc
    # Kernel files.
    device_code.cc kernel_file.cc kernel_header.cc kernel_params.cc kernel_source.cc
    param_defaults.cc param_lists.cc plan_reader.cc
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
