// A small Kernel Tuner cache file with made-up times, laid out as Kernel Tuner writes it.
#pragma once

#include <string>

namespace landrace {

// Four of its six configurations are legal, and one of those failed. The best takes 0.5 ms.
inline const std::string kMadeUpCache = R"({
"device_name": "a made-up card",
"kernel_name": "scale",
"tune_params_keys": ["block", "layout"],
"tune_params": {"block": [32, 64, 128], "layout": ["row", "NaN, }"]},
"objective": "time",
"cache": {
"32,row": {"block": 32, "layout": "row", "time": 2.0, "times": [2.1, 1.9], "GB/s": 4, "loss": -3},
"64,row": {"block": 64, "layout": "row", "time": "RuntimeFailedConfig", "power": NaN},
"64,NaN, }": {"block": 64, "layout": "NaN, }", "time": 0.5, "GB/s": 1, "loss": 0, "x": -Infinity},
"128,row": {"block": 128, "layout": "row", "time": 1e0, "GB/s": 8, "loss": 2, "valid": true}
}
}
)";

}  // namespace landrace
