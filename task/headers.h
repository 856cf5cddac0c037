// Copies the user's headers from disk into a kernel or a task, as workers share no file system.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "proto/task.pb.h"

namespace landrace {

// A relative path with a header's extension, and no `.`, `..`, quote or control character. It is
// safe to write under any folder.
bool IsHeaderName(std::string_view name);

namespace front {

// The name that `#include "spelt"` has within the file `includer`. It may start with "../".
std::string NameBeside(std::string_view includer, std::string_view spelt);

// These throw a Mistake past the limits on count and size, and pass over links that lead outside.

// What the kernel includes from its own folder and below, directly or not, in any branch of an #if.
std::vector<proto::SourceFile> ReadIncludedHeaders(const std::filesystem::path& kernel_file,
                                                   std::string_view source);
// Sorted by name. An earlier folder hides a later one's header of the same name.
std::vector<proto::SourceFile> ReadHeaderFolders(const std::vector<std::filesystem::path>& folders);

}  // namespace front
}  // namespace landrace
