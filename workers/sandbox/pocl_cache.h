// PoCL's disk cache holds native code, so no process that runs a kernel may write the one that
// others load from. Each runner has a cache of its own, which borrows from a read-only store. The
// worker adds to the store, and only from runners that no kernel of a user has run in.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace landrace {

// Tells a runner where the store is. Its own cache is POCL_CACHE_DIR.
constexpr const char* kPoclStoreVariable = "LANDRACE_POCL_STORE";

// In the worker: `landrace` in the user's PoCL cache; empty if there is none.
std::filesystem::path PoclStore();

// In the worker: copies what the store lacks from a runner's cache, while that runner is idle.
void PublishPoclCache(const std::filesystem::path& cache, const std::filesystem::path& store);

// In a runner: calls `build` with what the store has for `program` in place. It is the source with
// its options. Safe from any thread.
void BuildWithPoclStore(const std::string& program, const std::function<void()>& build);

}  // namespace landrace
