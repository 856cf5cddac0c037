target_sources(landrace_cli PRIVATE init_commands.cc)
landrace_embed(landrace_cli campaign.schema.json starter_task.yaml task.schema.json)
