# landrace run configs/campaigns/with_llm.yaml --out runs/with-llm
# The model is any server with OpenAI's chat API; name yours, and give its prices.
tasks:
  - ../tasks/softmax_*.yaml
budget: {seconds: 120}
emitters: [schedule, tune, recall, llm]
llm:
  max_usd: 5  # For the whole campaign, across resumes.
  models:
    - name: "openai:MODEL"
      url: http://127.0.0.1:8000/v1
      key_variable: none
      usd_per_million: {input: 1.25, output: 10}
