// What a measurement is worth, and when one is ahead of another.
#pragma once

#include "proto/store.pb.h"

namespace landrace {

// Finite and above zero.
bool IsTime(const proto::Timing& timing);

// `number` is that of the result's event, if it has one.
proto::Measurement MeasurementOf(const proto::Result& result, uint64_t number = 0);

// The anchor's time over the kernel's, or 0 unless both are times.
double Fitness(const proto::Measurement& measurement);

// Half the width of the interval, over the median.
double Noise(const proto::Timing& timing);

// Whether the challenger's lead is more than the noise of the two together.
bool IsAhead(double fitness, double noise, double other_fitness, double other_noise);

// By its paired samples. Without any, the kernel's whole interval must lie below the anchor's.
bool IsFasterThanAnchor(const proto::Measurement& measurement);

}  // namespace landrace
