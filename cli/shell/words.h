// How the commands speak: names for values, and the two output streams.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "archive/descriptors.h"
#include "proto/store.pb.h"
#include "task/task.h"

namespace landrace {

// These four are part of the JSON contract.
std::string VerdictWord(proto::Verdict verdict);  // "compile_error"
std::string StopWord(proto::StopReason reason);   // "space_used_up"
std::string TargetWord(proto::Target target);     // "opencl"
std::string SelectionWord(proto::Selection selection);

// What the bounds of a median of so many samples are.
std::string_view IntervalName(int samples);
std::string TimeText(double ms);                      // "0.04512 ms"
std::string TimingText(const proto::Timing& timing);  // With its interval.
std::string CellText(const Descriptors& descriptors, Cell cell);
// "1.25x faster than the NAME (95% interval 1.24 to 1.26)", or that it is no faster.
std::string SpeedupText(const proto::Measurement& measurement, bool faster,
                        const std::string& baseline);
std::string ResourcesText(const proto::Features& features, const proto::Profile& profile);
std::string RatesText(const proto::Profile& profile);
std::string BottleneckText(const proto::Profile& profile);  // With its evidence.
std::string CountersText(const proto::Counters& counters);
std::string RejectedBaselineText(const proto::Result& failure);
// Its own notes, after any warning that its speed may mean little.
std::vector<std::string> NotesOf(const proto::Result& result);
// Empty unless the task replaces the default bounds.
std::string ToleranceText(const Tolerance& tolerance);

// Indented columns, after an empty line. The first row is the head, and all are equally long.
std::string TableText(const std::vector<std::vector<std::string>>& rows);

// Without control characters, but for line ends and tabs, so that no name can drive a terminal.
std::string Printable(std::string_view text);
// Quoted for a shell where it needs to be.
std::string ShellWord(const std::string& text);

// A result, to standard output as it is.
void Print(std::string_view text);
// A line of progress or an error, to standard error.
void Tell(std::string_view line);

}  // namespace landrace
