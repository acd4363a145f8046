FROM debian:13-slim AS runtimes
# libicu is for PowerShell. There is no bubblewrap: Docker forbids its namespaces, so scripts run under Landlock.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl gawk libicu76 mono-mcs nodejs perl python3 \
    && rm -rf /var/lib/apt/lists/*


# Debian has no package of it. The release's archive serves both processors alike.
FROM runtimes AS powershell
RUN case "$(dpkg --print-architecture)" in \
        amd64) arch=x64 sum=ddbc4a2d113bbd46d283cfedcbcd117a70caefd7673f41f2b4e0000badf103bc ;; \
        arm64) arch=arm64 sum=924829e54c983648f6f1419a2dc7f9433c861b2fb5bd57736ff096c24f133729 ;; \
        *) echo "This image is for amd64 and arm64." >&2; exit 1 ;; \
    esac \
    && curl -fsSL -o /tmp/powershell.tar.gz \
        "https://github.com/PowerShell/PowerShell/releases/download/v7.6.6/powershell-7.6.6-linux-$arch.tar.gz" \
    && echo "$sum  /tmp/powershell.tar.gz" | sha256sum --check \
    && mkdir /opt/powershell \
    && tar -xzf /tmp/powershell.tar.gz -C /opt/powershell --no-same-owner \
    && chmod -R a+rX /opt/powershell \
    && chmod a+x /opt/powershell/pwsh


FROM runtimes AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
COPY . /source
# Such as [ray].
ARG EXTRAS=
RUN python3 -m venv /opt/mapmill \
    && PIP_CONSTRAINT=/source/requirements.lock /opt/mapmill/bin/python -m pip install --no-cache-dir "/source$EXTRAS"


FROM runtimes
COPY --from=powershell /opt/powershell /opt/powershell
COPY --from=build /opt/mapmill /opt/mapmill
RUN ln -s /opt/powershell/pwsh /usr/local/bin/pwsh \
    && useradd --uid 10001 --user-group --create-home mapmill \
    && install -d -o mapmill -g mapmill -m 700 /var/lib/mapmill
ENV PATH=/opt/mapmill/bin:$PATH
ENV LANG=C.UTF-8
ENV MAPMILL_HOME=/var/lib/mapmill
# By number, so that Kubernetes can see that it is not root.
USER 10001:10001
WORKDIR /home/mapmill
VOLUME /var/lib/mapmill
EXPOSE 8470
CMD ["mapmill", "serve", "--host", "0.0.0.0"]
