// The tune emitter: searches the params of every candidate whose source declares some.
#pragma once

#include <memory>

#include "emitters/emitter.h"

namespace landrace {

std::unique_ptr<Emitter> MakeTuneEmitter(const SearchView& view);

}  // namespace landrace
