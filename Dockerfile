FROM python:3.12.12-slim-bookworm AS base
ENV PATH=/opt/sayso/bin:$PATH HOME=/tmp SAYSO_HOME=/var/lib/sayso NUMBA_CACHE_DIR=/tmp/kernels PYTHONUNBUFFERED=1

FROM base AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/sayso && pip install --no-cache-dir -c constraints.txt .
COPY deploy/image/ /opt/sayso/image/
RUN NUMBA_CACHE_DIR=/opt/sayso/image/kernels /opt/sayso/image/enter python /opt/sayso/image/compile.py \
    && chmod -R a+rX /opt/sayso/image

FROM base
RUN useradd --uid 10001 --user-group --no-create-home sayso && install -d -o sayso -g sayso -m 700 /var/lib/sayso
COPY --from=build /opt/sayso /opt/sayso
USER 10001:10001
EXPOSE 8470 9471
ENTRYPOINT ["/opt/sayso/image/enter", "sayso"]
CMD ["serve", "--host", "0.0.0.0"]
