#include "coordinator/advice_reader.h"

#include <utility>

#include "knowledge/records.h"
#include "task/task_proto.h"

namespace landrace {

AdviceReader::AdviceReader(std::filesystem::path folder, KnowledgeWriter& writer)
    : folder_(std::move(folder)), writer_(writer), thread_(&AdviceReader::ReadInBackground, this) {}

AdviceReader::~AdviceReader() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

std::future<absl::StatusOr<Advice>> AdviceReader::Read(const TaskState& state,
                                                       std::chrono::milliseconds patience) {
  Order order{state.definition().task(), state.binding().device(),
              std::chrono::steady_clock::now() + patience};
  const std::lock_guard lock(mutex_);
  changed_.notify_one();
  return orders_.emplace_back(std::move(order)).advice.get_future();
}

std::list<AdviceReader::Order> AdviceReader::TakeDue() {
  constexpr std::chrono::milliseconds kLookAgain(5);
  std::list<Order> due;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stopping_ || !orders_.empty(); });
  for (; !stopping_; changed_.wait_for(lock, kLookAgain)) {
    const bool written = writer_.IsIdle();
    const auto now = std::chrono::steady_clock::now();
    for (auto next = orders_.begin(); next != orders_.end();) {
      const auto order = next++;
      if (written || order->latest <= now) due.splice(due.end(), orders_, order);
    }
    if (!due.empty()) break;
  }
  return due;
}

void AdviceReader::ReadInBackground() {
  for (std::list<Order> due = TakeDue(); !due.empty(); due = TakeDue()) {
    const absl::StatusOr<std::unique_ptr<Records>> records = Records::OpenToRead(folder_);
    const auto read = [&](const Order& order) -> absl::StatusOr<Advice> {
      LR_RETURN_IF_ERROR(records.status());
      LR_ASSIGN_OR_RETURN(const Task task, FromProto(order.task));
      return ReadAdvice(**records, task, order.device);
    };
    for (; !due.empty() && !stopping_; due.pop_front()) {
      try {
        due.front().advice.set_value(read(due.front()));
      } catch (const std::exception& error) {
        due.front().advice.set_value(absl::InternalError(error.what()));
      }
    }
  }
}

}  // namespace landrace
