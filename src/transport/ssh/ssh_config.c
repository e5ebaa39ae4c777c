#include "transport/ssh/ssh_config.h"

#include "base/fs.h"
#include "base/text.h"
#include "transport/ssh/wildcard.h"

#include <glob.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 16 << 20, MAX_INCLUDE_DEPTH = 16, MAX_FILES = 4096 };

struct config_reader {
    const char *host, *include_dir;
    struct ssh_options *options;
    int depth, files;
};

char *ssh_expand_home(const char *path) {
    if (path[0] != '~')
        return xstrdup(path);
    size_t length = strcspn(path, "/");
    AUTO_FREE char *name = xstrndup(path + 1, length - 1);
    const struct passwd *user = *name ? getpwnam(name) : getpwuid(getuid());
    return user ? xprintf("%s%s", user->pw_dir, path + length) : path_expand_home(path);
}

char *ssh_local_user(void) {
    const struct passwd *user = getpwuid(getuid());
    return user ? xstrdup(user->pw_name) : NULL;
}

static void read_file(struct config_reader *reader, const char *path, bool must_be_private);

static void include(struct config_reader *reader, const char *pattern) {
    AUTO_FREE char *joined =
        pattern[0] == '~' ? xstrdup(pattern) : path_join(reader->include_dir, pattern);
    AUTO_FREE char *expanded = ssh_expand_home(joined);
    if (strpbrk(pattern, "%$") || reader->depth == MAX_INCLUDE_DEPTH) {
        reader->options->incomplete = true;
        return;
    }
    glob_t found = {0};
    reader->depth++;
    if (glob(expanded, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            read_file(reader, found.gl_pathv[i], true);
    reader->depth--;
    globfree(&found);
}

static void read_line(struct config_reader *reader, const char *line, bool *applies) {
    AUTO_STRINGS struct strings words = {0};
    AUTO_FREE char *keyword = ssh_option_split(line, &words);
    if (!keyword || strcasecmp(keyword, "Match") == 0) {
        reader->options->incomplete = true;
        *applies = false;
    } else if (strcasecmp(keyword, "Host") == 0) {
        *applies = wildcards_match(&words, reader->host);
    } else if (*applies && strcasecmp(keyword, "Include") == 0) {
        for (size_t i = 0; i < words.count; i++)
            include(reader, words.items[i]);
    } else if (*applies) {
        ssh_options_set_words(reader->options, keyword, &words, FROM_CONFIG);
    }
}

static bool others_may_write(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 &&
           ((info.st_uid != 0 && info.st_uid != getuid()) || (info.st_mode & 022));
}

static void read_file(struct config_reader *reader, const char *path, bool must_be_private) {
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (++reader->files > MAX_FILES || (must_be_private && others_may_write(path)) ||
        !fs_read_text(path, MAX_FILE_BYTES, &text, &ignored)) {
        reader->options->incomplete = true;
        return;
    }
    buf_putc(&text, '\n');
    bool applies = true;
    for (char *line; (line = buf_next_line(&text));) {
        line = text_trim(line);
        if (*line && *line != '#')
            read_line(reader, line, &applies);
    }
}

void ssh_config_read(const char *file, const char *host, struct ssh_options *options) {
    static const char SYSTEM_FILE[] = "/etc/ssh/ssh_config";
    struct config_reader reader = {.host = host, .include_dir = "~/.ssh", .options = options};
    if (file) {
        if (strcasecmp(file, "none") != 0)
            read_file(&reader, file, false);
        return;
    }
    AUTO_FREE char *user_file = ssh_expand_home("~/.ssh/config");
    if (fs_exists(user_file))
        read_file(&reader, user_file, true);
    reader.include_dir = "/etc/ssh";
    if (fs_exists(SYSTEM_FILE))
        read_file(&reader, SYSTEM_FILE, false);
}

/* `ssh -G` quotes nothing, so a word that starts no path continues the one before it. */
static void split_paths(const char *text, struct strings *paths) {
    while (*text) {
        const char *end = text + 1;
        while (*end && !(end[0] == ' ' && (end[1] == '/' || end[1] == '~')))
            end++;
        strings_adopt(paths, xstrndup(text, end - text));
        text = end + (*end != '\0');
    }
}

void ssh_config_read_resolved(const char *ssh_g_output, struct ssh_options *options) {
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, ssh_g_output, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *keyword = lines.items[i], *value = strchr(keyword, ' ');
        if (!value)
            continue;
        *value++ = '\0';
        AUTO_STRINGS struct strings words = {0};
        if (text_ends(keyword, "knownhostsfile"))
            split_paths(value, &words);
        else
            strings_add(&words, value);
        ssh_options_set_words(options, keyword, &words, FROM_SSH_G);
    }
}
