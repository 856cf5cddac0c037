// What the `kb` commands print: for people, or one JSON object whose fields scripts rely on.
#pragma once

#include <string>
#include <vector>

#include "knowledge/repair.h"

namespace landrace {

std::string FindingsReport(const proto::QueryReply& reply, bool pitfalls, bool json);
// `source` is the folder or the server's address.
std::string KnowledgeStatsReport(const proto::KnowledgeStats& stats, const std::string& source,
                                 bool json);
std::string KnowledgeExportReport(const Learned& written, const std::string& file, bool json);
// `provenance` is whole lines, or empty.
std::string KnowledgeImportReport(const Lessons& read, const Learned& learned,
                                  const std::string& provenance, bool json);
std::string KnowledgeRepairReport(const RepairedKnowledge& repaired, bool json);
std::string EditsReport(const std::vector<proto::InsightEdit>& edits, bool json);

}  // namespace landrace
