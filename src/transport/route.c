#include "transport/route.h"

#include "base/text.h"

#include <string.h>

static const struct {
    const char *name;
    enum route_kind kind;
} transports[] = {
    {"auto", ROUTE_ANY_SSH}, {"libssh2", ROUTE_LIBSSH2}, {"openssh", ROUTE_OPENSSH},
    {"ssh", ROUTE_OPENSSH},  {"local", ROUTE_LOCAL},     {"exec", ROUTE_EXEC},
};

static bool add_option(const struct host *host, const char *variable, const char *flag,
                       struct strings *prefix, struct error *err) {
    const char *text = NULL;
    if (!host_var(host, variable, &text, err))
        return false;
    if (text && *text)
        strings_adopt(prefix, xprintf("%s=%s", flag, text));
    return true;
}

static bool add_target(const struct host *host, const char *variable, struct strings *prefix,
                       struct error *err) {
    const char *target = NULL;
    if (!host_first_var(host, (const char *[]){variable, "ansible_host", NULL}, &target, err))
        return false;
    target = target ? target : host->name;
    if (target[0] == '-')
        return error_set(err, ERROR_USAGE, "'%s' is not the name of a container", target);
    strings_add(prefix, target);
    return true;
}

static bool container_prefix(const struct host *host, const char *program, struct strings *prefix,
                             struct error *err) {
    AUTO_FREE char *extra_args = xprintf("ansible_%s_extra_args", program);
    AUTO_FREE char *target = xprintf("ansible_%s_host", program);
    strings_add(prefix, program);
    if (!host_var_words(host, extra_args, prefix, err))
        return false;
    strings_split(prefix, "exec -i", " ");
    return add_option(host, "ansible_user", "--user", prefix, err) &&
           add_target(host, target, prefix, err);
}

bool route_kubectl_options(const struct host *host, struct strings *words, struct error *err) {
    return add_option(host, "ansible_kubectl_kubeconfig", "--kubeconfig", words, err) &&
           add_option(host, "ansible_kubectl_context", "--context", words, err) &&
           add_option(host, "ansible_kubectl_namespace", "--namespace", words, err) &&
           host_var_words(host, "ansible_kubectl_extra_args", words, err);
}

static bool kubectl_prefix(const struct host *host, struct strings *prefix, struct error *err) {
    strings_split(prefix, "kubectl exec -i", " ");
    if (!route_kubectl_options(host, prefix, err) ||
        !add_option(host, "ansible_kubectl_container", "--container", prefix, err) ||
        !add_target(host, "ansible_kubectl_pod", prefix, err))
        return false;
    strings_add(prefix, "--");
    return true;
}

static bool follow_connection(const struct host *host, const char *connection, enum route_kind *out,
                              struct strings *prefix, struct error *err) {
    const char *dot = strrchr(connection, '.'), *plugin = dot ? dot + 1 : connection;
    if (text_equal(plugin, "local")) {
        *out = ROUTE_LOCAL;
        return true;
    }
    if (strstr(plugin, "ssh") || text_equal(plugin, "smart") || text_equal(plugin, "paramiko")) {
        *out = ROUTE_ANY_SSH;
        return true;
    }
    *out = ROUTE_EXEC;
    if (text_equal(plugin, "docker") || text_equal(plugin, "podman"))
        return container_prefix(host, plugin, prefix, err);
    if (text_equal(plugin, "kubectl"))
        return kubectl_prefix(host, prefix, err);
    error_set(err, ERROR_USAGE, "cannot reach '%s' by ansible_connection '%s'", host->name,
              connection);
    return error_hint(err, "use ssh, local, docker, podman or kubectl, or set tunectl_exec to a "
                           "command that runs a program there");
}

static bool follow_transport(const struct host *host, const char *name, enum route_kind *out,
                             struct error *err) {
    for (size_t i = 0; i < ARRAY_LEN(transports); i++)
        if (text_equal(transports[i].name, name)) {
            *out = transports[i].kind;
            return true;
        }
    error_set(err, ERROR_USAGE, "tunectl_transport of '%s' cannot be '%s'", host->name, name);
    return error_hint(err, "use auto, libssh2, openssh, local or exec");
}

/* A bare `localhost` is this machine; with a port or an address it is a tunnel's end. */
static bool is_this_machine(const struct host *host) {
    static const char *const remote[] = {"ansible_host", "ansible_ssh_host", "ansible_port",
                                         "ansible_ssh_port"};
    for (size_t i = 0; i < ARRAY_LEN(remote); i++)
        if (json_object_get(host->vars, remote[i]))
            return false;
    return text_equal(host->name, "localhost");
}

bool route_choose(const struct host *host, enum route_kind *out, struct strings *prefix,
                  struct error *err) {
    const char *transport = NULL, *connection = NULL;
    enum route_kind kind = ROUTE_ANY_SSH;
    if (!host_var(host, "tunectl_transport", &transport, err) ||
        (transport && *transport && !follow_transport(host, transport, &kind, err)))
        return false;
    if ((kind == ROUTE_ANY_SSH || kind == ROUTE_EXEC) &&
        !host_var_words(host, "tunectl_exec", prefix, err))
        return false;
    if (kind == ROUTE_EXEC && !prefix->count) {
        error_set(err, ERROR_USAGE, "'%s' has the exec transport, and no command", host->name);
        return error_hint(err, "set one, such as tunectl_exec='kubectl exec -i POD --'");
    }
    *out = prefix->count ? ROUTE_EXEC : kind;
    if (*out != ROUTE_ANY_SSH)
        return true;
    if (!host_first_var(host, (const char *[]){"ansible_connection", NULL}, &connection, err))
        return false;
    if (connection)
        return follow_connection(host, connection, out, prefix, err);
    *out = is_this_machine(host) ? ROUTE_LOCAL : ROUTE_ANY_SSH;
    return true;
}
