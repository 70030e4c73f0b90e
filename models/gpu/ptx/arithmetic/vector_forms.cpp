#include <hwy/targets.h>

#include <algorithm>
#include <map>
#include <string>
#include <systole/ptx/arithmetic/vector_forms.hpp>

namespace systole::ptx::arithmetic {
namespace {

bool vector_forms_allowed = true;

using FormsBySpelling = std::map<std::string, const VectorForm*, std::less<>>;

void add_spellings(FormsBySpelling& forms, const std::string& start, std::string_view rest, const VectorForm& form) {
  const std::size_t open = rest.find('{');
  const std::string fixed = std::string(start).append(rest.substr(0, open));
  if (open == std::string_view::npos) {
    forms.emplace(fixed, &form);
    return;
  }
  const std::size_t close = rest.find('}');
  for (std::size_t from = open + 1; from <= close;) {
    const std::size_t to = std::min(rest.find(',', from), close);
    add_spellings(forms, std::string(fixed).append(rest.substr(from, to - from)), rest.substr(close + 1), form);
    from = to + 1;
  }
}

FormsBySpelling all_vector_forms() {
  FormsBySpelling forms;
  for (const auto family : {integer_vector_forms(), float_vector_forms(), conversion_vector_forms()}) {
    for (const VectorForm& form : family) {
      add_spellings(forms, "", form.spellings, form);
    }
  }
  return forms;
}

}  // namespace

void allow_vector_forms(bool allowed) { vector_forms_allowed = allowed; }

Execute vector_form(std::string_view spelling) {
  static const FormsBySpelling forms = all_vector_forms();
  const auto found = forms.find(spelling);
  if (found == forms.end() || !vector_forms_allowed) {
    return nullptr;
  }
  static const bool has_avx2 = (hwy::SupportedTargets() & HWY_AVX2) != 0;
  return has_avx2 ? found->second->with_avx2 : found->second->portable;
}

}  // namespace systole::ptx::arithmetic
