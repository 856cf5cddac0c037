landrace_library(generator
  SOURCES access.cc accumulator.cc cut_cache.cc dialect_cuda.cc dialect_opencl.cc engine_printer.cc
          expression.cc fold_plan.cc fold_printer.cc gene_reader.cc generator.cc graph_queries.cc
          kernel_writer.cc layout.cc library.cc lowering.cc map_plan.cc map_printer.cc partition.cc
          pass_printer.cc passes.cc product_axes.cc product_cuts.cc product_plan.cc
          product_printer.cc program.cc rewrites.cc schedule.cc seeds.cc stage.cc storage.cc
          tile_printer.cc value_printer.cc vector_printer.cc
  DEPENDS landrace_task)
landrace_embed(landrace_generator device/library.cuh device/tiles.cuh device/library.cl)
