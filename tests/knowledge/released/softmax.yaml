name: softmax
inputs: {x: "f16[64, 2000]"}
compute: y = softmax(x, -1)
outputs: [y]
