// Takes lessons into the records.
#pragma once

#include <cstdint>

#include "knowledge/lessons.h"
#include "knowledge/records.h"

namespace landrace {

// How many records were new, or replaced an earlier revision.
struct Learned {
  int64_t attempts = 0;
  int64_t searches = 0;
  int64_t prompts = 0;
  int64_t edits = 0;
};

// In one write, with the insights that they change. The same lessons in any order, and any number
// of times, leave the same records.
absl::StatusOr<Learned> Learn(Records& records, const Lessons& lessons);

// The same for a search, unless its watermark says that the records have it all. A long one takes
// several writes, with the watermark in the last, and after a failure goes on where it stopped.
absl::Status LearnFrom(Records& records, const SearchLog& log);

}  // namespace landrace
