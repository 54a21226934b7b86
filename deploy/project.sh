# shellcheck shell=sh
# For a script that sets $deploy to this folder: a Compose project of its own, removed when it ends.

export COMPOSE_PROJECT_NAME="onn-$$"

compose() {
    "${deploy:?}/compose" "$@"
}

fail() {
    compose --profile replicas logs --tail 10 >&2 || true
    echo "error: $*" >&2
    exit 1
}

# Shows a command's output only if it fails.
quietly() {
    "$@" > "$scratch/output" 2>&1 || { cat "$scratch/output" >&2; return 1; }
}

start() {
    quietly compose up -d "$@" || fail "the containers did not start"
}

container() {
    docker ps --all --quiet --filter "label=com.docker.compose.project=$COMPOSE_PROJECT_NAME" \
        --filter "label=com.docker.compose.service=$1"
}

await_health() {
    id=$(container "$1")
    while :; do
        case $(docker inspect --format '{{.State.Status}} {{.State.Health.Status}}' "$id") in
            "running healthy") return ;;
            "running starting") sleep 0.3 ;;
            *) fail "$1 did not start" ;;
        esac
    done
}

# A lab with no daemon, whose circuits fetched ahead would share the link.
start_lab() {
    lab=$COMPOSE_PROJECT_NAME-lab
    quietly compose run -d --no-deps --name "$lab" --entrypoint sleep lab infinity
}

remove_project() {
    status=$?
    [ -z "${lab:-}" ] || quietly docker rm --force "$lab" || status=1
    quietly compose --profile replicas down --volumes --timeout 1 || status=1
    rm -r "$scratch"
    exit "$status"
}

# Each says what is missing, before there is anything to remove.
docker version > /dev/null
compose version > /dev/null
scratch=$(mktemp -d)
trap remove_project EXIT
trap 'exit 1' HUP INT PIPE TERM
