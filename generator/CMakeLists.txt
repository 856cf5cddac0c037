landrace_library(generator
  SOURCES access.cc accumulator.cc attention_match.cc attention_plan.cc attention_printer.cc
          cut_cache.cc dialect_cuda.cc dialect_opencl.cc direct_plan.cc direct_printer.cc
          early_sums.cc engine_printer.cc epilogue_plan.cc epilogue_printer.cc expression.cc
          fold_plan.cc fold_printer.cc fused_functions.cc gene_reader.cc generator.cc graph_edits.cc
          graph_queries.cc halo_axes.cc halo_box.cc halo_plan.cc halo_printer.cc kernel_writer.cc
          layout.cc library.cc lowering.cc map_plan.cc map_printer.cc named_cuts.cc operand_plan.cc
          partition.cc pass_printer.cc passes.cc product_axes.cc product_cuts.cc product_plan.cc
          product_planner.cc product_printer.cc program.cc rewrites.cc ring_printer.cc row_fusion.cc
          schedule.cc seeds.cc stage.cc stage_plans.cc storage.cc tensor_map.cc term_formats.cc
          tile_printer.cc tile_statistics.cc tiling.cc uses.cc value_printer.cc vector_printer.cc
  DEPENDS landrace_task)
landrace_embed(landrace_generator
  device/attention.cuh device/library.cuh device/ring.cuh device/tiles.cuh device/library.cl)
