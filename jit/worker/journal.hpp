// The variants that crashed or hung, so that they are not run again: a small file each in the cache's
// journal folder, or only in memory where there is none.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace kiln::detail {

class Journal {
 public:
  // `folder` may be empty. A hang is forgiven once the limit is higher than the one that it passed.
  Journal(std::filesystem::path folder, double limit_s);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  // Why the variant must not run, if it must not.
  std::optional<std::string> objection(const std::string& key);
  // `why` starts with `crashed` or `hung`.
  void condemn(const std::string& key, const std::string& why);
  void acquit(const std::string& key);

  // Takes note of the processes that died while they ran a variant themselves.
  void review_deaths();

 private:
  struct Note {
    int strikes = 0;  // deaths that may have come from outside; 0 where the variant was surely at fault
    double limit_s = 0;
    std::string why;
  };

  [[nodiscard]] std::filesystem::path file_of(const std::string& key) const;
  [[nodiscard]] std::optional<Note> read(const std::string& key) const;
  void write(const std::string& key, const Note& note);

  std::filesystem::path folder_;
  double limit_s_;
  std::map<std::string, Note> notes_;
};

}  // namespace kiln::detail
