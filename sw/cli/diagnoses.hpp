#pragma once

#include <memory>
#include <span>
#include <string>
#include <systole/common/unit.hpp>
#include <systole/host/address_book.hpp>
#include <systole/host/compiled_steps.hpp>
#include <systole/scalar/program.hpp>
#include <systole/tpu/race_detector.hpp>
#include <vector>

namespace systole::cli {

/// Words what went wrong, with the source lines, buffers and semaphores that no one unit knows.
class Diagnoses {
 public:
  /// The firmware and the compiled graph are null if there is none.
  Diagnoses(std::span<Unit* const> units, const AddressBook& addresses, std::shared_ptr<const Program> firmware,
            std::shared_ptr<const CompiledSteps> compiled)
      : units_(units), addresses_(addresses), firmware_(std::move(firmware)), compiled_(std::move(compiled)) {}

  std::string worded(std::string_view unit, const Diagnosis& diagnosis) const;
  std::string worded(const Race::Side& side) const;

  /// A line for each unit that has work left, but for only a few of a GPU's SMs, and of a slice's chips.
  std::vector<std::string> unfinished() const;

 private:
  std::string place_of(hal::Site site) const;
  std::string origin_of_unknown(std::string_view unit, StridedRange range) const;

  /// Another unit of the same core.
  template <class Kind>
  const Kind* beside(std::string_view unit, std::string_view name) const;

  std::span<Unit* const> units_;
  const AddressBook& addresses_;
  std::shared_ptr<const Program> firmware_;
  std::shared_ptr<const CompiledSteps> compiled_;
};

}  // namespace systole::cli
