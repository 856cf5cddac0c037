// How a coordinator listens: its flags, its token, and the files by which others find it.
#pragma once

#include <filesystem>
#include <string>

#include "cli/flags/service_flags.h"
#include "coordinator/server.h"

namespace landrace {

// It writes nothing. An address beyond loopback with no token given gets the one that the folder
// already has, so that workers outlive a restart, or else a new one.
absl::StatusOr<Listening> ReadListening(const std::string& listen, const ServiceFlags& flags,
                                        const std::filesystem::path& folder);

// Nothing for an empty folder.
absl::StatusOr<ServedKnowledge> KnowledgeToServe(const std::string& folder);

// Writes a new token's file, publishes the address in the folder, and tells the user of both.
absl::Status Announce(const Server& server, const std::filesystem::path& folder);
void WithdrawAddress(const std::filesystem::path& folder);

}  // namespace landrace
