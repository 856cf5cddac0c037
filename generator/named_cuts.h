// The stages that a genome gave, found again without the device that it was made for.
#pragma once

#include "generator/cut_cache.h"
#include "proto/device.pb.h"

namespace landrace {

// The generator's choices for the genes that change the stages and that only some devices offer.
Genome DefaultRewrites(const Task& task, const proto::Device& device);

// For any genome but the plain program's. Of those choices, only the ones that it names are made.
CutTask CutAsNamed(const Task& task, const Genome& genome);

}  // namespace landrace
