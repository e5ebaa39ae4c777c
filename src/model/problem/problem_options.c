#include "model/problem/problem_options.h"

#include "base/text.h"
#include "model/expr/phrase.h"
#include "model/problem/problem_files.h"
#include "model/problem/variant.h"

#include <string.h>

enum { MAX_FORMS = 4096 };

/* Goes through the shapes and parameter values that some expressions read. */
struct sampler {
    const struct problem *problem;
    struct expr_reads reads;
    struct config config;
    size_t shape, count;
    struct expr_env env;
};

static bool sampler_next(struct sampler *sampler) {
    const struct problem *problem = sampler->problem;
    if (sampler->count++ && !config_advance(problem, sampler->reads.params, &sampler->config) &&
        (!sampler->reads.shape || ++sampler->shape == json_array_size(problem->shapes)))
        return false;
    point_env(&(struct point){problem, json_array_get(problem->shapes, sampler->shape),
                              .config = sampler->config},
              &sampler->env);
    return sampler->count <= MAX_FORMS;
}

static struct sampler sampler_of(const struct problem *problem, const struct variant *variant,
                                 struct expr_reads reads) {
    struct sampler sampler = {problem, reads};
    if (variant->name) {
        sampler.config.index[0] = (uint16_t)(variant - problem->parts->variants);
        sampler.reads.params &= ~UINT64_C(1);
    }
    return sampler;
}

static bool pattern_may_vary(const struct text_pattern *pattern,
                             bool (*may_vary)(const char *word)) {
    for (size_t i = 0; i < pattern->count; i++)
        if (pattern->pieces[i].text && strpbrk(pattern->pieces[i].text, " \t\n"))
            return true;
    return !pattern->count || !pattern->pieces[0].text || may_vary(pattern->pieces[0].text);
}

static void add_flag_list(const struct variant *variant, const struct sampler *sampler,
                          json_t *lists) {
    AUTO_STRINGS struct strings words = {0};
    for (size_t i = 0; i < variant->flag_count; i++) {
        AUTO_BUF struct buf text = {0};
        struct error ignored;
        if (pattern_expand(&text, &variant->flags[i], &sampler->env, SPELL_FLAG,
                           sampler->problem->language, &ignored))
            phrase_add_words(buf_text(&text), &words);
    }
    AUTO_FREE char *list = strings_join(&words, "\n");
    json_set_bool(lists, list, true);
}

json_t *problem_flag_lists(const struct problem *problem, bool (*may_vary)(const char *word)) {
    json_t *lists = json_object();
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        const struct variant *variant = &problem->parts->variants[i];
        struct expr_reads reads = {0};
        for (const struct text_pattern *flag = variant->flags;
             flag < variant->flags + variant->flag_count; flag++)
            if (pattern_may_vary(flag, may_vary))
                expr_reads_add(&reads, flag->reads);
        struct sampler sampler = sampler_of(problem, variant, reads);
        while (variant->flag_count && sampler_next(&sampler))
            add_flag_list(variant, &sampler, lists);
    }
    return lists;
}

static void add_define(const struct problem *problem, const struct variant *variant,
                       const struct parsed_define *define, struct strings *into) {
    if (define->verbatim) {
        strings_adopt(into, xprintf("%s %s", define->name, define->verbatim));
        return;
    }
    for (struct sampler sampler = sampler_of(problem, variant, define->expr->reads);
         sampler_next(&sampler);) {
        struct value value;
        struct error ignored;
        if (!expr_settle(define->expr, &sampler.env, &value, &ignored))
            continue;
        struct buf line = {0};
        buf_printf(&line, "%s ", define->name);
        value_spell(&line, value, SPELL_CODE, problem->language);
        strings_adopt(into, buf_take(&line));
    }
}

static bool may_define(const char *word) {
    return word[0] != '-' || !word[1] || word[1] == 'D';
}

static void add_flag_macros(const char *list, struct strings *into) {
    AUTO_STRINGS struct strings words = strings_of_parts(list, "\n");
    for (size_t i = 0; i < words.count; i++) {
        char *word = words.items[i], *equals = strchr(word, '=');
        if (!equals || !(text_starts(word, "-D") || (i && text_equal(words.items[i - 1], "-D"))))
            continue;
        *equals = ' ';
        strings_add(into, word + (text_starts(word, "-D") ? 2 : 0));
    }
}

void problem_macros(const struct problem *problem, struct strings *into) {
    for (const struct param *param = problem->params;
         param < problem->params + problem->param_count; param++)
        for (size_t i = 0; param->use == USE_MACRO && i < param->total; i++)
            strings_adopt(into, xprintf("%s %s", param->name, param->texts[i]));
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        const struct variant *variant = &problem->parts->variants[i];
        const struct parsed_step *step;
        for (size_t at = 0; (step = variant_step(variant, at)); at++)
            for (size_t k = 0; k < step->define_count; k++)
                add_define(problem, variant, &step->defines[k], into);
    }
    AUTO_JSON json_t *lists = problem_flag_lists(problem, may_define);
    const char *list = NULL;
    json_t *unused = NULL;
    json_object_foreach (lists, list, unused)
        add_flag_macros(list, into);
}
