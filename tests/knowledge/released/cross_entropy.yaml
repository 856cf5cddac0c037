name: cross_entropy
inputs: {x: "f32[48, 2000]", labels: {type: "i64[48]", range: [0, 1999]}}
compute: y = cross_entropy(x, labels)
outputs: [y]
