// What `run` and `resume` share: the server and the workers around a campaign.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "archive/store.h"
#include "cli/flags/invocation.h"
#include "cli/flags/staffing.h"
#include "coordinator/resuming.h"

namespace landrace {

struct Errand;

using ReportPrinter = absl::Status (*)(const Store&, const ReportFlags&);

class Venue {
 public:
  // Finds the local device, if there are to be local workers, and starts to listen. It writes
  // nothing, so a missing device or a port in use leaves no run behind.
  static absl::StatusOr<std::unique_ptr<Venue>> Open(const Staffing& staffing,
                                                     const proto::Device& required,
                                                     const proto::Settings& settings);
  virtual ~Venue() = default;

  // Adds something to do many times a second on the store's thread, once the address is published.
  // Its error ends the search.
  virtual void Attend(std::function<absl::Status()> duty) = 0;

  // Runs the campaign to its end, or until an interruption, and then reports. `print`, if given,
  // replaces the usual report.
  virtual Exit Hold(Store& store, const ReportFlags& flags, ReportPrinter print = nullptr) = 0;
  // The same, without the report. An interruption gives Cancelled. After an errand the workers
  // stay, for the next.
  virtual absl::Status Search(Store& store, const Errand* errand = nullptr) = 0;
};

// Prints the report of a run that has ended, and gives its exit status.
Exit ReportOutcome(const Store& store, const ReportFlags& flags, ReportPrinter print = nullptr);

// Gives the knowledge base whatever it lacks of a run that has nothing more to do.
void HandOverLessons(const Store& store);

}  // namespace landrace
