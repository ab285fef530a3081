//! Authentication, file permissions, and confinement of workers to `--data`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tonic::codegen::{Service, http};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::common::ProcessOutput;
use crate::harness::{ServerProcess, TestCluster};

#[track_caller]
fn assert_rejected(run: &ProcessOutput, reason: &str) {
    assert!(run.exit_code == 1 && run.stdout.is_empty() && run.stderr.contains(reason), "{run:?}");
}

fn read_mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// Sends an empty control request as joinsh 0.0.1. Returns the gRPC status, or `None` if the connection fails.
fn send_old_version_request(address: &str, tls: Option<ClientTlsConfig>) -> Option<tonic::Status> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let endpoint = match tls {
            Some(tls) => Endpoint::from_shared(format!("https://{address}")).unwrap().tls_config(tls).unwrap(),
            None => Endpoint::from_shared(format!("http://{address}")).unwrap(),
        };
        let mut channel = endpoint.connect().await.ok()?;
        std::future::poll_fn(|poll_context| channel.poll_ready(poll_context)).await.ok()?;
        let request = http::Request::post("/joinsh.Control/Call").header("joinsh-version", "0.0.1");
        let response = channel.call(request.body(tonic::body::Body::empty()).unwrap()).await.ok()?;
        tonic::Status::from_header_map(response.headers())
    })
}

#[test]
fn every_port_requires_cluster_keys_and_same_version() {
    let (mut cluster, other_cluster) = (TestCluster::start(0), TestCluster::start(0));
    let [cluster_pem, other_pem] =
        [&cluster, &other_cluster].map(|cluster| fs::read(cluster.keys_directory().join("cluster.pem")).unwrap());
    let anonymous_config =
        ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&cluster_pem)).domain_name("joinsh");
    let with_identity = |pem: &[u8]| Some(anonymous_config.clone().identity(Identity::from_pem(pem, pem)));
    for address in [cluster.add_worker(&[]), cluster.address.clone()] {
        assert!(address.starts_with("127.0.0.1:"));
        for unauthenticated_config in [None, Some(anonymous_config.clone()), with_identity(&other_pem)] {
            assert!(send_old_version_request(&address, unauthenticated_config).is_none());
        }
        let rejection = send_old_version_request(&address, with_identity(&cluster_pem)).unwrap();
        assert!(rejection.message().contains("yours is 0.0.1"), "{rejection}");
    }
}

#[test]
fn invalid_keys_are_rejected_with_the_reason() {
    let (cluster, other_cluster) = (TestCluster::start(1), TestCluster::start(0));
    cluster.data_directory.write("t.csv", "k\n1\n");
    let run_query = |keys: &Path| {
        cluster.run(&["--cluster", &cluster.address, "--keys", keys.to_str().unwrap(), "t.csv", "-c", "FROM t"])
    };
    assert_eq!(run_query(&cluster.keys_directory()).stdout, "k\n1\n");
    assert_rejected(&run_query(&other_cluster.keys_directory()), "has other keys");
    assert_rejected(&other_cluster.run(&["worker", "--scheduler", &cluster.address, "--data", "."]), "has other keys");
    assert_rejected(&run_query(cluster.data_directory.root()), "cannot read the cluster's keys");

    let file = other_cluster.keys_directory().join("cluster.pem");
    fs::write(&file, "no keys").unwrap();
    assert_rejected(&run_query(&other_cluster.keys_directory()), "damaged");
    [&other_cluster.keys_directory(), &file]
        .into_iter()
        .for_each(|path| fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap());
    assert_rejected(&run_query(&other_cluster.keys_directory()), "other users can read");
}

#[test]
fn keys_and_shuffle_files_are_private() {
    let cluster = TestCluster::start(1);
    let paths = [
        cluster.keys_directory(),
        cluster.keys_directory().join("cluster.pem"),
        cluster.list_shuffle_directories().remove(0),
    ];
    assert_eq!(paths.map(|path| read_mode(&path)), [0o700, 0o600, 0o700]);
}

#[test]
fn worker_reads_only_under_data_directory() {
    let cluster = TestCluster::start(1);
    let outside = cluster.home_directory.write("outside.csv", "k\n1\n");
    let inside = cluster.data_directory.write("inside.csv", "k\n2\n");
    symlink(&outside, cluster.data_directory.join("link.csv")).unwrap();
    symlink(cluster.home_directory.root(), cluster.data_directory.join("linked")).unwrap();
    symlink(inside, cluster.home_directory.join("in.csv")).unwrap();
    let run_query = |path: &str| cluster.run(&["--cluster", &cluster.address, &format!("t={path}"), "-c", "FROM t"]);
    let parent_relative_path =
        format!("../{}/outside.csv", cluster.home_directory.root().file_name().unwrap().display());
    for path in [&outside, "link.csv", "linked/outside.csv", "*.csv", &parent_relative_path] {
        assert_rejected(&run_query(path), "--data");
    }
    assert_eq!(run_query("linked/in.csv").stdout, "k\n2\n");
}

#[test]
fn getenv_reads_the_environment_of_the_client() {
    let cluster = TestCluster::start(1);
    cluster.data_directory.write("t.csv", "name\nHOME\n");
    let keys = cluster.keys_directory();
    let sql = "SELECT getenv(name) AS v FROM t";
    let mut client =
        cluster.build_command(&["--cluster", &cluster.address, "--keys", keys.to_str().unwrap(), "t.csv", "-c", sql]);
    assert_eq!(client.env("HOME", "/elsewhere").output().unwrap().stdout, b"v\n/elsewhere\n");
}

#[test]
fn invalid_arguments_are_reported() {
    let cluster = TestCluster::start(0);
    for arguments in [&["--cluster", "host"][..], &["scheduler", "--listen", "a/b:1"], &["worker", "--data", "."]] {
        assert_eq!(cluster.run(arguments).exit_code, 2, "{arguments:?}");
    }
    assert_rejected(&cluster.run(&["scheduler", "--listen", &cluster.address]), "cannot listen on");
    assert_rejected(
        &cluster.run(&["worker", "--scheduler", &cluster.address, "--data", "nowhere"]),
        "cannot read --data",
    );
}

#[test]
fn worker_exits_when_scheduler_restarts_with_different_keys() {
    let (mut cluster, other_cluster) = (TestCluster::start(1), TestCluster::start(0));
    cluster.scheduler.kill();
    let _replacement = ServerProcess::start(other_cluster.build_command(&["scheduler", "--listen", &cluster.address]));
    cluster.workers[0].wait_for_log("has other keys");
    assert!(!cluster.workers.remove(0).wait_for_success());
}
