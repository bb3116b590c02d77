name: sums
collections: [{path: sums.jsonl, groups: [parity]}]
prompts: [{name: terse, system: Be brief.}]
# An answer's key covers the endpoint, so it has no port, and a proxy stands in for it.
models: [{id: "openai:m", base_url: "http://model.invalid/v1", price: {input: 1, output: 4}}]
judge: {id: "openai:judge", base_url: "http://model.invalid/v1"}
evaluators: [equals, matches_ground_truth]
gate: {baseline: last}
