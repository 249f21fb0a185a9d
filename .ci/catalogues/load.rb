# Loads a Rails locale with the gem i18n, and prints all of it, and what it says for some numbers.
# The gem has no plural rules of its own, so the third argument gives the category of each number.
require "i18n"
require "json"
require "yaml"

path, locale, forms = ARGV
forms = JSON.parse(forms)
I18n::Backend::Simple.include(I18n::Backend::Pluralization)
I18n.load_path << path
I18n.backend.store_translations(locale, i18n: { plural: { rule: ->(count) { forms[count.to_s].to_sym } } })
said = forms.keys.map { |count| I18n.t("datetime.distance_in_words.x_days", count: count.to_i, locale: locale, raise: true) }
puts JSON.generate(said: said, all: YAML.unsafe_load_file(path).fetch(locale))
