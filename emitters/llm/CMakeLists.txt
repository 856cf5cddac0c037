target_sources(landrace_emitters PRIVATE answer_book.cc llm.cc pacing.cc prompt_breeder.cc
               questions.cc reply_parser.cc)
target_link_libraries(landrace_emitters PUBLIC landrace_prompts)
