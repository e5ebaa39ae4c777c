#include "transport/environment.h"

#include "base/fs.h"
#include "base/text.h"
#include "transport/wildcard.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

static const char settings[] =
    /* The account */
    "PATH,HOME,USER,LOGNAME,SHELL,LANG,LANGUAGE,LC_*,TZ,TMPDIR,XDG_*,DBUS_SESSION_BUS_ADDRESS,"
    "TUNECTL_QUEUE_DIR,TUNECTL_LOADER,"
    /* Devices, compilers and interpreters */
    "CUDA_*,NVIDIA_VISIBLE_DEVICES,NVIDIA_DRIVER_CAPABILITIES,LD_LIBRARY_PATH,LIBRARY_PATH,CPATH,"
    "C_INCLUDE_PATH,CPLUS_INCLUDE_PATH,CC,CXX,OMP_*,VIRTUAL_ENV,CONDA_PREFIX,CONDA_EXE,"
    "MAMBA_ROOT_PREFIX,PYTHONPATH,PYTHONHOME,TRITON_*,HELION_*,"
    /* Schedulers */
    "SLURM_*,SRUN_*,SBATCH_*,SALLOC_*,PBS_*,LSF_*,LSB_*,SGE_*,FLUX_URI,KRB5CCNAME,KRB5_CONFIG,"
    /* Where containers are */
    "KUBECONFIG,KUBERNETES_SERVICE_HOST,KUBERNETES_SERVICE_PORT,DOCKER_HOST,DOCKER_CONTEXT,"
    "DOCKER_CONFIG,DOCKER_CERT_PATH,DOCKER_TLS,DOCKER_TLS_VERIFY,DOCKER_API_VERSION,CONTAINER_HOST,"
    "CONTAINER_CONNECTION,CONTAINERS_*,CONTAINERD_*,APPTAINER_*,SINGULARITY_*,ENROOT_*,"
    /* The secrets within those families */
    "!*TOKEN*,!*SECRET*,!*PASS*,!*CREDENTIAL*,!*KEY*,!*JWT*";

/* These use their environment to log in, and hand none of it to the other side unasked. */
static const char clients[] =
    "kubectl oc k3s microk8s minikube docker podman nerdctl ssh tsh aws gcloud az";
static const char logins[] =
    "SSH_AUTH_SOCK,SSHPASS,CONTAINER_SSHKEY,REGISTRY_AUTH_FILE,AWS_*,CLOUDSDK_*,AZURE_*,AAD_*,"
    "GOOGLE_APPLICATION_CREDENTIALS,TELEPORT_*,SSL_CERT_FILE,SSL_CERT_DIR,REQUESTS_CA_BUNDLE,"
    "http_proxy,https_proxy,all_proxy,no_proxy,HTTP_PROXY,HTTPS_PROXY,ALL_PROXY,NO_PROXY";

/* As in `env KUBECONFIG=x kubectl` or `timeout 60 ssh`. */
static bool only_wraps(const char *word) {
    return *word == '-' || isdigit((unsigned char)*word) || strchr(word, '=') ||
           text_is_any(path_name(word), "env nice timeout sudo sshpass");
}

static bool is_client(const struct strings *command) {
    for (size_t i = 0; i < command->count; i++)
        if (!only_wraps(command->items[i]))
            return text_is_any(path_name(command->items[i]), clients);
    return false;
}

/* As in `docker exec -e NAME`, `srun --export=ALL,NAME` or `sh -c '... $NAME'`. */
static bool mentions(const char *line, const char *name) {
    size_t length = strlen(name);
    for (const char *at = line; length && (at = strstr(at, name)); at++)
        if (!text_is_word_char(at[length]) && at > line && strchr(" =,${", at[-1]))
            return true;
    return false;
}

bool environment_for_command(const struct host *host, const struct strings *command,
                             struct strings *entries, struct error *err) {
    AUTO_STRINGS struct strings named = {0}, usual = {0}, for_login = {0};
    if (!host_var_list(host, "tunectl_pass_env", &named, err))
        return false;
    for (size_t i = 0; i < named.count; i++) {
        if (!strchr(named.items[i], '='))
            continue;
        error_set(err, ERROR_USAGE, "tunectl_pass_env of '%s' holds a value", host->name);
        return error_hint(err, "list only names; tunectl_env sets variables on the host");
    }
    strings_split(&usual, settings, ",");
    strings_split(&for_login, is_client(command) ? logins : "", ",");
    AUTO_FREE char *line = strings_join(command, " ");
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (wildcards_match(&usual, name) || wildcards_match(&for_login, name) ||
            wildcards_match(&named, name) || mentions(line, name))
            strings_add(entries, *entry);
    }
    return true;
}

void environment_drop_remote(struct strings *env) {
    strings_split(env, "TUNECTL_REMOTE TUNECTL_REMOTE_TOKEN", " ");
}

void environment_drop_cloud_key(struct strings *env) {
    strings_split(env, "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN", " ");
    strings_add(env, "AWS_SECURITY_TOKEN"); /* the token's older name, which some tools still set */
}
