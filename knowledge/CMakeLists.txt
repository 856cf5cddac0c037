landrace_library(knowledge
  SOURCES advice.cc catalogue.cc changes.cc exchange.cc folder.cc forecast.cc insights.cc
          knowledge_base.cc learning.cc lessons.cc measures.cc outline.cc ranking.cc recipes.cc
          records.cc runs.cc situation_text.cc techniques.cc text_vectors.cc tips.cc vector_index.cc
          words.cc workload.cc
  DEPENDS landrace_archive landrace_generator landrace_llm landrace_proto_knowledge
          landrace_proto_prompts landrace_faiss)
landrace_embed(landrace_knowledge vocabulary.txt)
