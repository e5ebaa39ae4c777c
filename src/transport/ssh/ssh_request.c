#include "transport/ssh/ssh_request.h"

#include "base/fs.h"
#include "inventory/password.h"
#include "transport/wildcard.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void add_flag(struct ssh_request *request, const char *flag, const char *value) {
    if (!value)
        return;
    strings_add(&request->arguments, flag);
    strings_add(&request->arguments, value);
}

/* ssh puts the address and the user into ProxyCommand and `Match exec`, which a shell runs. */
static bool check_plain(const struct host *host, const char *what, const char *text,
                        const char *forbidden, struct error *err) {
    bool plain = *text && *text != '-' && !strpbrk(text, forbidden);
    for (const char *at = text; *at; at++)
        plain = plain && (unsigned char)*at >= ' ';
    if (plain)
        return true;
    error_set(err, ERROR_USAGE, "'%s' cannot be an SSH %s", text, what);
    return error_hint(err, "set ansible_%s of '%s' to a plain name", what, host->name);
}

static bool read_destination(struct ssh_request *request, const struct host *host,
                             struct error *err) {
    const char *address, *user, *port;
    if (!host_first_var(host, NAMES("ansible_ssh_host", "ansible_host"), &address, err) ||
        !host_first_var(host, NAMES("ansible_ssh_user", "ansible_user"), &user, err) ||
        !host_first_var(host, NAMES("ansible_ssh_port", "ansible_port"), &port, err))
        return false;
    address = address ? address : host->name;
    const char *at = strrchr(address, '@');
    AUTO_FREE char *user_in_address = at ? xstrndup(address, at - address) : NULL;
    user = user ? user : user_in_address;
    request->address = xstrdup(at ? at + 1 : address);
    if (!check_plain(host, "host", request->address, " '`\"$\\;&<>|(){},*?[]!#", err) ||
        (user && !check_plain(host, "user", user, "'`\"$;&<>|(){}", err)))
        return false;
    add_flag(request, "-l", user);
    add_flag(request, "-p", port);
    return true;
}

static bool is_false(const char *text) {
    AUTO_FREE char *lower = wildcard_lower(xstrdup(text));
    return wildcard_list_matches("false,no,off,0,n,f", lower);
}

static bool read_settings(struct ssh_request *request, const struct host *host, struct error *err) {
    const char *key, *checking, *timeout, *program;
    if (!host_first_var(host, NAMES("ansible_ssh_private_key_file", "ansible_private_key_file"),
                        &key, err) ||
        !host_first_var(host, NAMES("ansible_ssh_host_key_checking", "ansible_host_key_checking"),
                        &checking, err) ||
        !host_first_var(host, NAMES("ansible_ssh_timeout", "ansible_timeout"), &timeout, err) ||
        !password_find(host, &request->password, err) ||
        !host_first_var(host, NAMES("ansible_ssh_executable"), &program, err))
        return false;
    AUTO_FREE char *key_path = key ? path_expand_home(key) : NULL;
    AUTO_FREE char *timeout_option = timeout ? xprintf("ConnectTimeout=%s", timeout) : NULL;
    add_flag(request, "-i", key_path);
    add_flag(request, "-o", timeout_option);
    add_flag(request, "-o", checking && is_false(checking) ? "StrictHostKeyChecking=no" : NULL);
    request->program = xstrdup_or_null(program);
    return true;
}

bool ssh_request_init(struct ssh_request *request, const struct host *host, struct error *err) {
    *request =
        (struct ssh_request){.label = xstrdup(host->name), .dir = xstrdup_or_null(host->dir)};
    return host_var_words(host, "ansible_ssh_args", &request->arguments, err) &&
           read_destination(request, host, err) && read_settings(request, host, err) &&
           host_var_words(host, "ansible_ssh_common_args", &request->arguments, err) &&
           host_var_words(host, "ansible_ssh_extra_args", &request->arguments, err);
}

void ssh_request_release(struct ssh_request *request) {
    free(request->label);
    free(request->address);
    free(request->program);
    free(request->password);
    free(request->dir);
    strings_release(&request->arguments);
}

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

char *ssh_request_path(const struct ssh_request *request, const char *path) {
    AUTO_FREE char *expanded = ssh_expand_home(path);
    return path_join(request->dir ? request->dir : "", expanded);
}

static void read_flag_with_value(char flag, const char *value, struct ssh_options *options,
                                 const char **config_file) {
    static const char *const keywords[128] = {
        ['i'] = "IdentityFile", ['l'] = "User",    ['p'] = "Port", ['J'] = "ProxyJump",
        ['S'] = "ControlPath",  ['c'] = "Ciphers", ['m'] = "MACs",
    };
    if (flag == 'F')
        *config_file = value;
    else if (flag == 'o')
        ssh_options_read_argument(value, options);
    else
        ssh_options_set(options, keywords[(int)flag], value);
}

/* Gives how many words it took. */
static size_t read_argument(char *const *words, struct ssh_options *options,
                            const char **config_file) {
    const char *flag = words[0] + (words[0][0] == '-');
    for (; flag > words[0] && *flag && strchr("46AaCqTtvXxY", *flag); flag++)
        if (*flag == '4' || *flag == '6')
            ssh_options_set(options, "AddressFamily", *flag == '4' ? "inet" : "inet6");
    if (!*flag)
        return 1;
    if (flag == words[0] || !strchr("FoilpJScm", *flag) || (!flag[1] && !words[1])) {
        ssh_options_need_openssh(options, "only it knows the argument '%s'", words[0]);
        return 1;
    }
    read_flag_with_value(*flag, flag[1] ? flag + 1 : words[1], options, config_file);
    return flag[1] ? 1 : 2;
}

const char *ssh_request_read_arguments(const struct ssh_request *request,
                                       struct ssh_options *options) {
    const char *config_file = NULL;
    if (request->program)
        ssh_options_need_openssh(options, "ansible_ssh_executable is set");
    for (size_t i = 0; i < request->arguments.count;)
        i += read_argument(request->arguments.items + i, options, &config_file);
    return config_file;
}
