// The sections of a device library (device/library.cuh or .cl) that one kernel file needs.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace landrace {

class Library {
 public:
  // `text` must outlive the library.
  explicit Library(std::string_view text);

  // A name that has no section needs none.
  void Use(std::string_view name);
  // A line to follow the sections, once.
  void Instantiate(const std::string& line) { instances_.insert(line); }

  std::string Text() const;

 private:
  struct Section {
    std::string_view name;
    std::string_view needs;
    std::string_view text;
    bool used = false;
  };

  std::vector<Section> sections_;
  std::set<std::string> instances_;
};

}  // namespace landrace
