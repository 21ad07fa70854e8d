# From the project's root: docker build -f infra/Dockerfile -t pemwatch .
FROM python:3.11.14-slim-bookworm AS base

FROM base AS build
COPY . /source
RUN python -m venv --without-pip /opt/pemwatch \
    && pip --python /opt/pemwatch/bin/python install --no-cache-dir -c /source/constraints.txt /source

FROM base
COPY --from=build /opt/pemwatch /opt/pemwatch
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --no-create-home pemwatch && install -d -o pemwatch /passwords /provisioning
ENV PATH=/opt/pemwatch/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
EXPOSE 6066
ENTRYPOINT ["pemwatch"]
CMD ["worker"]
