# Any glibc image with `python` (3.11 or newer), `pip` (22.3 or newer) and CA certificates.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
WORKDIR /src

COPY requirements/build.txt requirements/runtime.txt requirements/
RUN python -m venv --without-pip /opt/enbr \
    && pip --python /opt/enbr install --no-compile --only-binary=:all: --require-hashes -r requirements/runtime.txt
# The build backend is hashed too, and stays out of the image.
RUN python -m venv --without-pip /opt/backend \
    && pip --python /opt/backend install --only-binary=:all: --require-hashes -r requirements/build.txt

COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN /opt/backend/bin/python -m hatchling build --target wheel --directory dist \
    && pip --python /opt/enbr install --no-compile --no-index dist/*.whl
# A read-only root can cache no bytecode. Unchecked, it stays valid if a builder resets file times.
RUN python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/enbr/lib

FROM ${BASE_IMAGE}
# The official Python images ship the standard library without its bytecode.
RUN python -m compileall -q -j 0 --invalidation-mode unchecked-hash \
    -x '/(tests?|idlelib|lib2to3|site-packages)/' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/enbr /opt/enbr
ENV PATH=/opt/enbr/bin:$PATH
# The user that Crossplane runs functions as.
USER 2000:2000
EXPOSE 9443 8080
ENTRYPOINT ["enbr-function"]
