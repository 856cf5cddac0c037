landrace_library(knowledge
  SOURCES advice.cc catalogue.cc changes.cc designs.cc edits.cc exchange.cc findings.cc folder.cc
          exchange_lines.cc forecast.cc
          ideas.cc insights.cc kept_prompts.cc knowledge_base.cc learning.cc lessons.cc measures.cc
          outline.cc query_sizes.cc ranking.cc recipes.cc records.cc refiling.cc reflection.cc
          repair.cc review.cc runs.cc situation_text.cc starter.cc techniques.cc text_vectors.cc
          tip_shelf.cc tips.cc vector_index.cc words.cc workload.cc
  DEPENDS landrace_archive landrace_generator landrace_llm landrace_prompts
          landrace_proto_knowledge landrace_faiss absl::strings)
landrace_embed(landrace_knowledge ideas.txt vocabulary.txt)
set(starter ${CMAKE_CURRENT_SOURCE_DIR}/starter.jsonl.gz)
set_source_files_properties(starter.cc PROPERTIES
  COMPILE_DEFINITIONS LANDRACE_STARTER_FILE="${starter}" OBJECT_DEPENDS ${starter})
