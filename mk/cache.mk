# make test-remote   the remote cache against nginx and MinIO on loopback
# make bench-cache   how fast `best` answers from a million trials

# Expat reads the listings of remotes. libcurl is loaded on first use (src/cache/remote/libcurl.h).
BUILD_PACKAGES += libexpat1-dev
CONTROLLER_LIBS := $(filter-out -lcurl,$(CONTROLLER_LIBS)) -Wl,-Bstatic -lexpat -Wl,-Bdynamic -ldl
