#!/bin/sh
# A dynamic inventory prints its groups as JSON. This one takes its hosts from $GPU_HOSTS, where a
# real one would ask a cloud or a scheduler.
hosts=
for host in ${GPU_HOSTS:-gpu1.example.com gpu2.example.com}; do
    hosts="${hosts:+$hosts, }\"$host\""
done
cat <<EOF
{"gpu": {"hosts": [$hosts], "vars": {"ansible_user": "ubuntu"}}, "_meta": {"hostvars": {}}}
EOF
