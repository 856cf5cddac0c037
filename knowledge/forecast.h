// Predicts how far a schedule will be behind a task's best, from what similar searches measured and
// from the task's own results: a Gaussian process over schedules and workloads. Pure.
#pragma once

#include <vector>

#include "proto/knowledge.pb.h"

namespace landrace {

// Schedules that run alike lie close together, whatever the sizes that they are for.
std::vector<float> ScheduleVector(const proto::StageSchedule& stage);

struct PastSearch {
  proto::WorkloadFacts workload;
  double trust = 1;  // In its device, from 0 to 1.
  std::vector<proto::Sample> samples;
};

class Forecast {
 public:
  // A schedule of the present task. It remembers how alike it is to each observation.
  struct Probe {
    std::vector<float> vector;
    std::vector<float> likeness;
    double expected = 0;  // The last prediction, without what its novelty adds.
  };

  Forecast(const proto::WorkloadFacts& workload, const std::vector<PastSearch>& past);

  // Adds a schedule of the present task, whose slowdown is then given to Update.
  void AddOwn(std::vector<float> vector);
  // One for each AddOwn so far: its time over that of the task's best.
  void Update(const std::vector<double>& slowdowns);
  // As of the last Update. Lower is more worth trying, and only the order means anything.
  double Predict(Probe& probe) const;

 private:
  struct Point {
    std::vector<float> vector;
    size_t task = 0;  // The present one is 0.
  };

  double Likeness(const std::vector<float>& vector, size_t task, const Point& point) const;
  void Add(Point point);

  std::vector<std::vector<double>> task_likeness_;
  std::vector<Point> points_;
  std::vector<std::vector<double>> factor_;  // Cholesky's, by rows.
  std::vector<double> past_values_;
  std::vector<float> weights_;
};

}  // namespace landrace
