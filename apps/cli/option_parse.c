/*
 * GNU's rules for a command line, with two changes that getopt_long() cannot make: '-' and '_' are
 * alike, and only perftest's names may be abbreviated, so that a new option never breaks a script.
 */
#include <bsd/string.h>

#include "base/spelling.h"
#include "cli/option_advice.h"
#include "cli/option_spec.h"

struct reading {
	char **next, **end;
	struct options *opt;
	struct rp_error *err;
};

static bool applies(const struct option_spec *spec, const struct options *opt)
{
	return spec->commands & opt->command;
}

static bool is_separator(char c)
{
	return c == '-' || c == '_';
}

static bool begins(const char *name, const char *typed, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++) {
		bool both_separators = is_separator(name[i]) && is_separator(typed[i]);

		if (name[i] != typed[i] && !both_separators)
			return false;
	}
	return true;
}

static bool is_synonym(const struct option_spec *a, const struct option_spec *b)
{
	return a->member && a->member == b->member && a->min == b->min;
}

static struct rp_phrase advice_for_name(const struct options *opt, const char *typed)
{
	const char *ours = advice_for_foreign_option(typed);
	struct rp_spelling spelling = { .typed = ours ? ours : typed };

	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++)
		if (spec->help && applies(spec, opt) && rp_spelling_is(&spelling, spec->name))
			return rp_phrase("Did you mean --%s?", spec->name);
	if (rp_spelling_is_close(&spelling))
		return rp_phrase("Did you mean --%s?", spelling.nearest);
	return rp_phrase("--help lists the options.");
}

static int find_long(struct reading *reading, const char *typed, int bytes,
		     const struct option_spec **found)
{
	const struct option_spec *abbreviated = NULL, *other_match = NULL;
	bool elsewhere = false;

	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++) {
		if (!spec->name || !begins(spec->name, typed, (size_t)bytes))
			continue;
		if (!applies(spec, reading->opt)) {
			if (!spec->name[bytes])
				elsewhere = true;
		} else if (!spec->name[bytes]) {
			*found = spec;
			return 0;
		} else if (spec->perftest && !(abbreviated && is_synonym(spec, abbreviated))) {
			other_match = abbreviated;
			abbreviated = spec;
		}
	}
	*found = abbreviated;
	if (elsewhere && !other_match)
		return rp_fail(reading->err, EINVAL, "--%.*s is not for this command. %s", bytes,
			       typed,
			       advice_for_name(reading->opt, rp_phrase("%.*s", bytes, typed).s).s);
	if (!abbreviated)
		return rp_fail(reading->err, EINVAL, "--%.*s is unknown. %s", bytes, typed,
			       advice_for_name(reading->opt, rp_phrase("%.*s", bytes, typed).s).s);
	if (other_match)
		return rp_fail(reading->err, EINVAL,
			       "--%.*s could mean --%s or --%s. Write the name in full.", bytes,
			       typed, other_match->name, abbreviated->name);
	return 0;
}

/* @as is the option as typed, and @text a value that was attached to it. */
static int apply(struct reading *reading, const struct option_spec *spec, const char *as,
		 const char *text)
{
	struct rp_phrase advice;
	struct rp_error why;

	if (spec->read == read_refused)
		text = NULL;
	if (text && !spec->argument)
		return rp_fail(reading->err, EINVAL, "%s takes no value. Leave out '=%s'.", as,
			       text);
	if (!text && spec->argument && !spec->optional) {
		if (reading->next == reading->end)
			return rp_fail(reading->err, EINVAL, "%s needs a value. Write '%s %s'.", as,
				       as, spec->argument);
		text = *reading->next++;
	}
	if (!spec->read(spec, text, (char *)reading->opt + spec->member, &why))
		return 0;
	if (!text)
		return rp_fail(reading->err, EINVAL, "%s: %.380s", as, why.text);
	advice = advice_for_value(spec->name, text);
	return rp_fail(reading->err, EINVAL, "%s '%.80s': %.380s", as, text,
		       advice.s[0] ? advice.s : why.text);
}

/* What follows the '=' after a name of @bytes, or NULL. */
static const char *attached_value(const char *typed, size_t bytes)
{
	if (typed[bytes])
		return typed + bytes + 1;
	return NULL;
}

static int read_field_option(struct reading *reading, const char *typed, size_t bytes)
{
	const char *text = attached_value(typed, bytes);

	if (!text && reading->next == reading->end)
		return rp_fail(reading->err, EINVAL, "--%.80s needs a value. Write one after it.",
			       typed);
	if (!text)
		text = *reading->next++;
	return options_add_field(&reading->opt->craft, typed, bytes, text, reading->err);
}

static int read_long(struct reading *reading, const char *typed)
{
	bool takes_fields = reading->opt->command == SEND;
	size_t bytes = strcspn(typed, "=");
	const struct option_spec *spec;
	char as[40];

	/* send takes any field as an option, as in --bth.psn 5. */
	if (takes_fields && memchr(typed, '.', bytes))
		return read_field_option(reading, typed, bytes);
	if (find_long(reading, typed, (int)bytes, &spec)) {
		if (takes_fields && rp_recipe_knows(rp_phrase("%.*s", (int)bytes, typed).s))
			return read_field_option(reading, typed, bytes);
		return -EINVAL;
	}
	snprintf(as, sizeof(as), "--%s", spec->name);
	return apply(reading, spec, as, attached_value(typed, bytes));
}

/* The option that has this letter in one of @commands, or NULL. */
static const struct option_spec *find_letter(char letter, unsigned int commands)
{
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].letter == letter && (option_table[i].commands & commands))
			return &option_table[i];
	return NULL;
}

/* Otherwise -dscp would name the device "scp". A name of two letters may well be meant as letters.
 */
static bool is_long_name(const struct options *opt, const char *letters)
{
	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++)
		if (applies(spec, opt) && strlen(letters) > 2 && !strcmp(spec->name, letters))
			return true;
	return false;
}

static int read_letters(struct reading *reading, const char *letters)
{
	if (is_long_name(reading->opt, letters))
		return rp_fail(reading->err, EINVAL, "-%s needs two dashes. Write --%s.", letters,
			       letters);
	for (; *letters; letters++) {
		const struct option_spec *spec = find_letter(*letters, reading->opt->command);
		const char as[] = { '-', *letters, '\0' };

		if (!spec && find_letter(*letters, ~0u))
			return rp_fail(reading->err, EINVAL,
				       "%s is not for this command. --help lists the options.", as);
		if (!spec)
			return rp_fail(reading->err, EINVAL,
				       "%s is unknown. --help lists the options.", as);
		if (spec->argument)
			return apply(reading, spec, as, letters[1] ? letters + 1 : NULL);
		if (apply(reading, spec, as, NULL))
			return -EINVAL;
	}
	return 0;
}

static int read_operand(struct reading *reading, const char *word)
{
	struct options *opt = reading->opt;

	if (opt->command == ANALYZE && opt->operand_count == 2)
		return rp_fail(reading->err, E2BIG,
			       "'%.80s' is a third file. Give one capture, or two to compare.",
			       word);
	if (opt->operand_count && !(opt->command & (PING | MONITOR | RUN | ANALYZE)))
		return rp_fail(reading->err, EINVAL, "'%s' and '%s' are two %s. Give only one.",
			       opt->operands[0], word, opt->command == DECODE ? "files" : "peers");
	if (opt->command == RUN && opt->operand_count == FLOWS_MAX)
		return rp_fail(reading->err, E2BIG,
			       "'%.80s' is one flow too many. Give at most %d.", word, FLOWS_MAX);
	if (opt->operand_count == OPERANDS_MAX)
		return rp_fail(reading->err, E2BIG,
			       "'%.80s' is one peer too many. Give at most %d.", word,
			       OPERANDS_MAX);
	opt->operands[opt->operand_count++] = word;
	return 0;
}

int options_parse(int argc, char **argv, struct options *opt, struct rp_error *err)
{
	struct reading reading = { .next = argv, .end = argv + argc, .opt = opt, .err = err };
	bool operands_only = false;
	int result = 0;

	while (!result && reading.next < reading.end) {
		const char *word = *reading.next++;

		if (operands_only || word[0] != '-' || !word[1])
			result = read_operand(&reading, word);
		else if (word[1] != '-')
			result = read_letters(&reading, word + 1);
		else if (word[2])
			result = read_long(&reading, word + 2);
		else
			operands_only = true;
	}
	return result;
}
