use std::net::TcpStream;

use millrace_localkafka::{Error, LocalKafka, Options};

fn listening(kafka: &LocalKafka) -> Vec<bool> {
    kafka.bootstrap_servers().split(',').map(|address| TcpStream::connect(address).is_ok()).collect()
}

#[test]
fn one_of_three_brokers_is_killed_and_comes_back_on_its_port() {
    let mut kafka = LocalKafka::start(Options { brokers: 3, ..Options::default() }).unwrap();
    assert_eq!(listening(&kafka), [true, true, true]);
    kafka.kill(1);
    assert_eq!(listening(&kafka), [true, false, true]);
    kafka.restart(1).unwrap();
    assert_eq!(listening(&kafka), [true, true, true]);

    let (addresses, log) = (kafka.bootstrap_servers(), kafka.log_file(0));
    drop(kafka);
    assert!(addresses.split(',').all(|address| TcpStream::connect(address).is_err()));
    assert!(!log.exists());
}

#[test]
fn a_refused_setting_is_reported_in_the_brokers_words() {
    let error = LocalKafka::start(Options { settings: "num.partitions=many".into(), ..Options::default() }).err();
    assert!(matches!(&error, Some(Error::Broker { tail, .. }) if tail.contains("num.partitions")), "{error:?}");
}
